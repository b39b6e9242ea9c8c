# SugarCrepe and SugarCrepe++, for `ernie-vil evaluate`. See docs/caption-pairs.md.
task: caption_pairs
data:
  root: data/sugarcrepe
  features: features.h5  # of COCO's val2017 photos
  splits:
    sugarcrepe: sugarcrepe  # the folders of each set's JSON files
    sugarcrepe_pp: sugarcrepe-pp
  max_length: 64
