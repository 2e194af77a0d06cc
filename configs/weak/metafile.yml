# No weights are published. The pages that README.md links to hold the measured results.
Collections:
  - Name: Weak branches
    README: configs/weak/README.md

Models:
  - Name: co2_activitynet
    Config: configs/weak/co2_activitynet.py
    In Collection: Weak branches
    Metadata:
      Training Data: ActivityNet1.3
  - Name: co2_thumos14
    Config: configs/weak/co2_thumos14.py
    In Collection: Weak branches
    Metadata:
      Training Data: THUMOS14
  - Name: co2_thumos14_cola
    Config: configs/weak/co2_thumos14_cola.py
    In Collection: Weak branches
    Metadata:
      Training Data: THUMOS14
  - Name: delu_activitynet
    Config: configs/weak/delu_activitynet.py
    In Collection: Weak branches
    Metadata:
      Training Data: ActivityNet1.3
  - Name: delu_thumos14
    Config: configs/weak/delu_thumos14.py
    In Collection: Weak branches
    Metadata:
      Training Data: THUMOS14
  - Name: delu_thumos14_cola
    Config: configs/weak/delu_thumos14_cola.py
    In Collection: Weak branches
    Metadata:
      Training Data: THUMOS14
