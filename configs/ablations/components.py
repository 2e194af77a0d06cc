# Each of the paper's components, off in turn.
corner = 'components'
rows = {
    'All': {},
    'No attention head': {'model.attention_head': None},
    'No uncertainty mask': {'model.uncertainty_mask': None},
    'No refinement': {'refinement': None},
    'No mask, no refinement': {'refinement': None, 'model.uncertainty_mask': None},
    'Weak branch alone': {'model': None},
}
