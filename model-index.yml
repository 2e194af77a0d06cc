Import:
  - configs/pseudoformer/metafile.yml
  - configs/weak/metafile.yml
  - configs/supervised/metafile.yml
