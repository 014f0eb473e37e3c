"""Count the squats in a clip, filmed from any side.

python examples/count_squats.py CLIP
"""

import sys

import smsnet

if len(sys.argv) != 2:
    sys.exit(__doc__)
try:
    motion = smsnet.measure(sys.argv[1])
except smsnet.InputError as error:
    sys.exit(str(error))

# Repetitions are counted on a knee's or hip's angle from the side, and on the hips' height from the front.
squats = [each for each in motion.repetitions if "knee" in each.signal or "hip" in each.signal]
for number, squat in enumerate(squats, 1):
    print(f"Squat {number} at {squat.turn:.1f} s: {squat.signal} went from {squat.rest:.0f} to {squat.extreme:.0f}")
print(f"Total: {len(squats)}")
