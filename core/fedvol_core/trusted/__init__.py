"""The trusted study: exact summaries, under rules against singling out a row."""
