# docs/settings.md explains every key. After changing `selected`, or adding or removing a method,
# run `beliefbox select NAME...`. Changing a value needs only `dvc repro`.
selected: [digits]

experiments:
  digits:
    about: scikit-learn's 8x8 digits, with contrastive divergence and Adam. No download, and about a minute.
    recipe: table-1  # gives the settings that are not listed here
    data: {source: digits, folds: 5, validation_fraction: 0.1}
    baselines: true
    calibrate: true
    handover: true
    seeds: [0]
    layers: [128, 128]
    pretrain: {epochs: 6, updates_per_epoch: 50, learning_rate: 0.001}
    shared: {epochs: 20, updates_per_epoch: 50, learning_rate: 0.005, dropout: 0.3}  # for every method
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.1}
      el-dbn: {delta: 0.1}
      ffn-dbnopt: {epochs: 10, learning_rate: 0.002, delta: 0.02}
      el-dbnopt: {epochs: 10, learning_rate: 0.002, delta: 0.02}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.00001}
      ffn: {}
      dbn-ffn-longer: {}  # takes ffn-dbnopt's settings
