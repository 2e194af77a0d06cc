# No weights are published. The pages that README.md links to hold the measured results.
Collections:
  - Name: PseudoFormer
    README: configs/pseudoformer/README.md
    Paper:
      URL: https://arxiv.org/abs/2504.14860
      Title: "Bridge the Gap: From Weak to Full Supervision for Temporal Action Localization with PseudoFormer"

Models:
  - Name: pseudoformer_activitynet
    Config: configs/pseudoformer/pseudoformer_activitynet.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: ActivityNet1.3
  - Name: pseudoformer_falls
    Config: configs/pseudoformer/pseudoformer_falls.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: UR Fall Detection
  - Name: pseudoformer_fights
    Config: configs/pseudoformer/pseudoformer_fights.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: Surveillance Camera Fight
  - Name: pseudoformer_hapt
    Config: configs/pseudoformer/pseudoformer_hapt.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: HAPT
  - Name: pseudoformer_plus_thumos14_cola
    Config: configs/pseudoformer/pseudoformer_plus_thumos14_cola.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_points_thumos14
    Config: configs/pseudoformer/pseudoformer_points_thumos14.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_points_thumos14_cola
    Config: configs/pseudoformer/pseudoformer_points_thumos14_cola.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_shrec21
    Config: configs/pseudoformer/pseudoformer_shrec21.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: SHREC'21
  - Name: pseudoformer_thumos14
    Config: configs/pseudoformer/pseudoformer_thumos14.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_thumos14_cola
    Config: configs/pseudoformer/pseudoformer_thumos14_cola.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_transformer_activitynet
    Config: configs/pseudoformer/pseudoformer_transformer_activitynet.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: ActivityNet1.3
  - Name: pseudoformer_transformer_thumos14
    Config: configs/pseudoformer/pseudoformer_transformer_thumos14.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_transformer_thumos14_cola
    Config: configs/pseudoformer/pseudoformer_transformer_thumos14_cola.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: THUMOS14
  - Name: pseudoformer_ucf_crime
    Config: configs/pseudoformer/pseudoformer_ucf_crime.py
    In Collection: PseudoFormer
    Metadata:
      Training Data: UCF-Crime
