# The supplement's Table 2: the same strategies, applied to the weak branch's test proposals and scored as they are.
_base_ = 'table1_strategies.py'

kind = 'postprocess'
common = {'labeler.min_confidence': 0.0}
