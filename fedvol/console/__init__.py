"""The operator's pages in a browser. It needs the console extra.

Every page calls `fedvol.Operator` or the drafting functions, which hold all the rules of a study.
The console writes nothing that outlasts a request, and so can be stopped at any time.
"""
