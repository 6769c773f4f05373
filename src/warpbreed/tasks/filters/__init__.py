"""Image filters, learnt from pairs of images (Harding and Banzhaf, 2008).

Start with `learning.py`, which holds `wb.learn_filter`. `pairs` loads the images, `pixels` samples
fitness cases from them, and `seeding` fits starting points by least squares. The result is the
`Filter` of `filter.py`, which `contact_sheet` draws.
"""
