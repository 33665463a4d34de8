"""Usage: abv.py ORIGINAL_GRAVITY FINAL_GRAVITY"""
import sys

original, final = map(float, sys.argv[1:3])
print(f"{(original - final) * 131.25:.1f}% vol")
