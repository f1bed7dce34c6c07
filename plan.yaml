# Written by `beliefbox select` from params.yaml. Commit it, and do not edit it.
plan:
  download:
    digits:
      source: digits
      fingerprint: .beliefbox/fingerprints/download.digits.json
  stratify:
    digits:
      experiment: digits
      rows: data/raw/digits
      test_rows: data/raw/digits
      fingerprint: .beliefbox/fingerprints/stratify.digits.json
  pretrain:
    digits:
      experiment: digits
      fingerprint: .beliefbox/fingerprints/pretrain.digits.json
  stack: {}
  finetune:
    digits.dbn-ffn:
      stage: finetune
      experiment: digits
      method: dbn-ffn
      start: artifacts/digits/pretrained
      fingerprint: .beliefbox/fingerprints/finetune.digits.dbn-ffn.json
    digits.ffn:
      stage: finetune
      experiment: digits
      method: ffn
      start: data/splits/digits/training
      fingerprint: .beliefbox/fingerprints/finetune.digits.ffn.json
    digits.dbn-ffn-longer:
      stage: finetune
      experiment: digits
      method: dbn-ffn-longer
      start: artifacts/digits/dbn-ffn
      fingerprint: .beliefbox/fingerprints/finetune.digits.dbn-ffn-longer.json
  box:
    digits.ffn-dbn:
      stage: box
      experiment: digits
      method: ffn-dbn
      start: artifacts/digits/pretrained
      fingerprint: .beliefbox/fingerprints/box.digits.ffn-dbn.json
    digits.el-dbn:
      stage: box
      experiment: digits
      method: el-dbn
      start: artifacts/digits/pretrained
      fingerprint: .beliefbox/fingerprints/box.digits.el-dbn.json
    digits.ffn-dbnopt:
      stage: box
      experiment: digits
      method: ffn-dbnopt
      start: artifacts/digits/dbn-ffn
      fingerprint: .beliefbox/fingerprints/box.digits.ffn-dbnopt.json
    digits.el-dbnopt:
      stage: box
      experiment: digits
      method: el-dbnopt
      start: artifacts/digits/dbn-ffn
      fingerprint: .beliefbox/fingerprints/box.digits.el-dbnopt.json
  joint:
    digits.dbn-loss:
      stage: joint
      experiment: digits
      method: dbn-loss
      start: data/splits/digits/training
      fingerprint: .beliefbox/fingerprints/joint.digits.dbn-loss.json
    digits.bl:
      stage: joint
      experiment: digits
      method: bl
      start: data/splits/digits/training
      fingerprint: .beliefbox/fingerprints/joint.digits.bl.json
  series: {}
  evaluate:
    digits:
      experiment: digits
      fingerprint: .beliefbox/fingerprints/evaluate.digits.json
  handover:
    digits:
      experiment: digits
      fingerprint: .beliefbox/fingerprints/handover.digits.json
  suite: {}
