"""What the detector's maps mean.

Map 0 is the logit of each cell's score. Maps 1 to 4 are the logs of the distances, in cells, from the cell's centre to
its box's left, top, right and bottom.
"""

CELL = 8
LONGEST_REACH = 5
"""The log of the most cells from a cell to its box's edge: about 1,200 pixels, which no training box reaches."""
