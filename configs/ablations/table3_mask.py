# The supplement's Table 3: the uncertainty mask's outward ratio α by its inward ratio β.
corner = 'β by α'
rows = {f'{beta:.2f}': {'model.uncertainty_mask.beta': beta} for beta in (0.0, 0.05, 0.1)}
columns = {f'{alpha:.2f}': {'model.uncertainty_mask.alpha': alpha} for alpha in (0.0, 0.05, 0.1, 0.15)}
