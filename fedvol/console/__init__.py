"""The operator's pages in a browser. It needs the console extra.

Every page calls `fedvol.Operator` or the drafting functions, which hold all the rules of a study.
The console stores only drafts of new studies, and can be stopped at any time.
"""
