"""The demo's studies, and the made-up tables that they and the tutorial use."""
