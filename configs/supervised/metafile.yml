# No weights are published. The pages that README.md links to hold the measured results.
Collections:
  - Name: Supervised detectors
    README: configs/supervised/README.md

Models:
  - Name: actionformer_activitynet
    Config: configs/supervised/actionformer_activitynet.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: ActivityNet1.3
  - Name: actionformer_thumos14
    Config: configs/supervised/actionformer_thumos14.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: THUMOS14
  - Name: actionformer_thumos14_cola
    Config: configs/supervised/actionformer_thumos14_cola.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: THUMOS14
  - Name: tridet_activitynet
    Config: configs/supervised/tridet_activitynet.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: ActivityNet1.3
  - Name: tridet_shrec21
    Config: configs/supervised/tridet_shrec21.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: SHREC'21
  - Name: tridet_thumos14
    Config: configs/supervised/tridet_thumos14.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: THUMOS14
  - Name: tridet_thumos14_cola
    Config: configs/supervised/tridet_thumos14_cola.py
    In Collection: Supervised detectors
    Metadata:
      Training Data: THUMOS14
