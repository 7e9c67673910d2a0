"""What `simplify-shape` and `fold-dimensions` share.

Both give an array new dimensions, each the product of a group of its old ones. An `Analysis`
chooses the groups that every use of the array allows, and `regroup` rewrites the uses.
"""
