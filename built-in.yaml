# The built-in experiments and suites. `beliefbox select NAME` copies one into params.yaml.
#
# The quick experiments show the pipeline at work, and are no test of the paper. The paper's own
# have its layers, batches and plain SGD. Unless its comment or `about` says otherwise, each method's
# settings won a sweep with `seeds: [0]` and `score_test: false`. Times are for two cores.
experiments:
  digits:
    about: scikit-learn's 8x8 digits, with contrastive divergence and Adam. No download, and about a minute.
    recipe: table-1  # gives the settings that are not listed here
    data: {source: digits, folds: 3, validation_fraction: 0.1}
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

  mnist-quick:
    about: MNIST, cut short. Under 10 minutes on two cores.
    data: {source: mnist}
    seeds: [0]
    layers: [500]
    paper: mnist-shallow
    pretrain: {epochs: 10, learning_rate: 0.05, batch_size: 50, mean_field: true}
    shared: {learning_rate: 1.0, schedule: linear, batch_size: 50}
    methods:
      dbn-ffn: {epochs: 15}
      ffn-dbn: {epochs: 15, delta: 0.2}
      el-dbn: {epochs: 15, delta: 0.2}
      ffn-dbnopt: {epochs: 5, learning_rate: 0.3, delta: 0.02}
      el-dbnopt: {epochs: 5, learning_rate: 0.3, delta: 0.02}
      dbn-loss: {epochs: 10, rho: 0.01}
      bl: {epochs: 10, mu: 0.0001}
      ffn: {epochs: 10}
      dbn-ffn-longer: {}
    sweep:
      trials: 6
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  kdd-quick:
    about: KDD'99's 10% file (not one of the paper's subsets), cut short. Under 10 minutes on two cores.
    data: {source: kdd99-10pct}
    seeds: [0, 1]
    layers: [15, 15]
    paper: kdd-20
    pretrain: {epochs: 20, learning_rate: 0.05, batch_size: 1000}
    shared: {epochs: 60, learning_rate: 2.0, schedule: linear, batch_size: 1000}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 1.0}
      el-dbn: {delta: 1.0}
      ffn-dbnopt: {epochs: 30, learning_rate: 1.0, delta: 0.05}
      el-dbnopt: {epochs: 30, learning_rate: 1.0, delta: 0.05}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.0001}
      ffn: {}
      dbn-ffn-longer: {}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  isolet-quick:
    about: ISOLET with Gaussian visible units, cut short. Under 10 minutes on two cores.
    data: {source: isolet, scaling: standard}
    seeds: [0, 1]
    layers: [500]
    paper: isolet
    pretrain: {epochs: 20, learning_rate: 0.02, batch_size: 20, mean_field: true}
    shared: {epochs: 40, learning_rate: 0.2, schedule: linear, batch_size: 20}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.05}
      el-dbn: {delta: 0.05}
      ffn-dbnopt: {epochs: 20, learning_rate: 0.1, delta: 0.01}
      el-dbnopt: {epochs: 20, learning_rate: 0.1, delta: 0.01}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.00000001}
      ffn: {}
      dbn-ffn-longer: {}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.05, high: 1, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.0000000001, high: 0.000001, log: true}

  mnist-shallow:
    about: The paper's shallow MNIST network. About 2 hours.
    data: {source: mnist}
    seeds: [0, 1, 2]
    layers: [1000]
    paper: mnist-shallow
    tolerance: 0.001
    show_times: true
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 50}
    shared: {epochs: 100, schedule: linear, batch_size: 50}
    methods:
      dbn-ffn: {learning_rate: 1.74}
      ffn-dbn: {learning_rate: 0.941, delta: 0.169}
      el-dbn: {learning_rate: 1.7, delta: 0.162}
      ffn-dbnopt: {learning_rate: 0.85, delta: 0.0269}
      el-dbnopt: {learning_rate: 1.7, delta: 0.0778}
      dbn-loss: {learning_rate: 1.76, rho: 0.0616}
      bl: {learning_rate: 0.941, mu: 4.31e-05}
      ffn: {learning_rate: 1.17}
      dbn-ffn-longer: {learning_rate: 0.85}
    label_curve: {}
    sweep:
      trials: 6
      round: 2
      epochs: 20
      ranges:
        learning_rate: {low: 0.3, high: 2, log: true}
        delta: {low: 0.02, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.001, log: true}
      method_ranges:
        ffn-dbnopt: {delta: {low: 0.001, high: 0.1, log: true}}
        el-dbnopt: {delta: {low: 0.001, high: 0.1, log: true}}

  mnist-likelihood:
    about: The δ path from mnist-shallow's RBM, with 30 epochs of fine-tuning, on validation rows alone. About 35 minutes.
    data: {source: mnist}
    seeds: [0, 1, 2]
    layers: [1000]
    score_test: false
    checkpoint_every: 100
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 50}
    shared: {epochs: 30, learning_rate: 0.941, schedule: linear, batch_size: 50, keep: last}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.169}
    delta_path: {deltas: [0.01, 0.05], chains: 20, steps: 5000}

  mnist-generative:
    # The box is the narrowest of these whose validation error is within 5% of that without a box.
    about: One RBM that draws digits, and what each box leaves of it. About 12 minutes.
    recipe: images-1
    data: {source: mnist}
    seeds: [0, 1, 2]
    layers: [500]
    checkpoint_every: 100
    pretrain: {epochs: 60, updates_per_epoch: 540, weight_decay: 0.000022, averaging: 0.999}
    shared: {epochs: 20, updates_per_epoch: 540}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.3}
    delta_path: {deltas: [0.01, 0.03, 0.1, 0.3], chains: 50, steps: 4000}

  mnist-starts:
    about: Does a better generative model make a better classifier? On validation images alone. About 7 minutes.
    recipe: images-1
    data: {source: mnist, validation_fraction: 0.2}
    seeds: [0, 1, 2]
    layers: [500, 300]
    score_test: false
    checkpoint_every: 100
    pretrain: {epochs: 30, updates_per_epoch: 480, weight_decay: 0.000025, averaging: 0.999}
    shared: {epochs: 20, updates_per_epoch: 720, input_dropout: 0.25}
    methods:
      dbn-ffn: {}
      ffn-dbnopt: {start: dbn-ffn, epochs: 5, learning_rate: 0.002, delta: 0.02}
      el-dbnopt: {start: dbn-ffn, epochs: 5, learning_rate: 0.002, delta: 0.02}
      cd-dbn-ffn:  # from the paper's CD-1
        method: dbn-ffn
        pretrain: {objective: contrastive, persistent: false, gibbs_steps: 1, optimiser: sgd, learning_rate: 0.05, schedule: constant, batch_size: 50, epochs: 50, updates_per_epoch: null, weight_decay: 0.0, averaging: 0.0}
      cd-ffn-dbnopt: {method: ffn-dbnopt, start: cd-dbn-ffn, epochs: 5, learning_rate: 0.002, delta: 0.02}
      cd-el-dbnopt: {method: el-dbnopt, start: cd-dbn-ffn, epochs: 5, learning_rate: 0.002, delta: 0.02}

  mnist-deep:
    # mnist-deep-sweep chose the rates of DBN-FFN and EL-DBN, and the other boxed methods take the
    # one for their loss. Without a box, 6% of the weights move further than this δ.
    # The methods that start from random weights are untuned.
    about: The paper's deep MNIST network, with a refit. An estimated 8 to 14 hours.
    data: {source: mnist, refit: true}
    seeds: [0, 1, 2]
    layers: [1000, 1000, 1000, 1000]
    paper: mnist-deep
    tolerance: 0.001
    show_times: true
    checkpoint_every: 100
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 50}
    shared: {epochs: 100, learning_rate: 4.0, schedule: constant, batch_size: 50}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.053}
      el-dbn: {delta: 0.053, schedule: linear}
      ffn-dbnopt: {relative_delta: 2}
      el-dbnopt: {relative_delta: 2, schedule: linear}
      dbn-loss: {learning_rate: 0.587, rho: 0.0616}
      bl: {learning_rate: 0.587, mu: 4.31e-05}
      ffn: {learning_rate: 1.17}
      dbn-ffn-longer: {}

  mnist-deep-sweep:
    # The phases are shorter than mnist-deep's, to pay for three seeds and twice the validation rows.
    about: The fine-tuning rate and its schedule for mnist-deep, on validation rows alone. About 90 minutes.
    data: {source: mnist, validation_fraction: 0.2}
    seeds: [0, 1, 2]
    layers: [1000, 1000, 1000, 1000]
    score_test: false
    checkpoint_every: 100
    pretrain: {epochs: 30, learning_rate: 0.05, batch_size: 50}
    shared: {epochs: 20, batch_size: 50, keep: last}
    methods:
      dbn-ffn: {learning_rate: 2.0, schedule: constant}
      constant-4: {method: dbn-ffn, learning_rate: 4.0, schedule: constant}
      constant-8: {method: dbn-ffn, learning_rate: 8.0, schedule: constant, epochs: 3}  # it learns nothing
      linear-2: {method: dbn-ffn, learning_rate: 2.0, schedule: linear}
      linear-4: {method: dbn-ffn, learning_rate: 4.0, schedule: linear}
      el-constant-4: {method: el-dbn, delta: 0.053, learning_rate: 4.0, schedule: constant}
      el-constant-1: {method: el-dbn, delta: 0.053, learning_rate: 1.0, schedule: constant}
      el-linear-4: {method: el-dbn, delta: 0.053, learning_rate: 4.0, schedule: linear}

  mnist-deep-checks:
    # The pretrained entries are half as wide as mnist-deep's, at under a third of the cost.
    # BL is not, since the highest rate that works depends on the width.
    about: Longer pretraining, a refit and BL's rate for mnist-deep, on validation rows alone. About two hours on one core.
    data: {source: mnist}
    layers: [500, 500, 500, 500]
    score_test: false
    checkpoint_every: 100
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 50}
    shared: {epochs: 20, learning_rate: 1.74, schedule: linear, batch_size: 50, keep: last}
    methods:
      dbn-ffn: {}
      longer-pretraining: {method: dbn-ffn, pretrain: {epochs: 300}}
      # A refit leaves no rows to check it on. This has as many labels fewer as a refit has more.
      fewer-labels: {method: dbn-ffn, label_budget: 54000}
      bl: {learning_rate: 0.587, mu: 4.31e-05, layers: [1000, 1000, 1000, 1000]}
      bl-slower: {method: bl, learning_rate: 0.314, mu: 4.31e-05, layers: [1000, 1000, 1000, 1000]}

  kdd-10pct:
    about: The paper's KDD network, on the 10% file (not one of the paper's subsets). About 40 minutes.
    data: {source: kdd99-10pct}
    seeds: [0, 1, 2, 3, 4]
    layers: [15, 15]
    paper: kdd-20
    tolerance: 0.001
    show_times: true
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 1000}
    shared: {epochs: 100, schedule: linear, batch_size: 1000}
    methods:
      dbn-ffn: {learning_rate: 1.99}
      ffn-dbn: {learning_rate: 2.0, delta: 0.937}
      el-dbn: {learning_rate: 2.0, delta: 0.937}
      ffn-dbnopt: {learning_rate: 2.0, delta: 0.937}
      el-dbnopt: {learning_rate: 0.518, delta: 0.191}
      dbn-loss: {learning_rate: 1.94, rho: 0.000903}
      bl: {learning_rate: 1.92, mu: 0.00000351}
      ffn: {learning_rate: 1.99}
      dbn-ffn-longer: {learning_rate: 1.99}
    delta_path: {deltas: [0.3, 3]}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  kdd-20:
    about: The paper's 20% of the full KDD'99 file, untuned.
    data: {source: kdd99, fraction: 0.2}
    seeds: [0, 1, 2, 3, 4]
    layers: [15, 15]
    paper: kdd-20
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 1000}
    shared: {epochs: 100, learning_rate: 2.0, schedule: linear, batch_size: 1000}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 1.0}
      el-dbn: {delta: 1.0}
      ffn-dbnopt: {learning_rate: 1.0, delta: 0.05}
      el-dbnopt: {learning_rate: 1.0, delta: 0.05}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.0001}
      ffn: {}
      dbn-ffn-longer: {}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  kdd-30:
    about: The paper's 30% of the full KDD'99 file, untuned.
    data: {source: kdd99, fraction: 0.3}
    seeds: [0, 1, 2, 3, 4]
    layers: [15, 15]
    paper: kdd-30
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 1000}
    shared: {epochs: 100, learning_rate: 2.0, schedule: linear, batch_size: 1000}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 1.0}
      el-dbn: {delta: 1.0}
      ffn-dbnopt: {learning_rate: 1.0, delta: 0.05}
      el-dbnopt: {learning_rate: 1.0, delta: 0.05}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.0001}
      ffn: {}
      dbn-ffn-longer: {}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  kdd-40:
    about: The paper's 40% of the full KDD'99 file, untuned.
    data: {source: kdd99, fraction: 0.4}
    seeds: [0, 1, 2, 3, 4]
    layers: [15, 15, 15]
    paper: kdd-40
    pretrain: {epochs: 100, learning_rate: 0.05, batch_size: 1000}
    shared: {epochs: 100, learning_rate: 2.0, schedule: linear, batch_size: 1000}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 1.0}
      el-dbn: {delta: 1.0}
      ffn-dbnopt: {learning_rate: 1.0, delta: 0.05}
      el-dbnopt: {learning_rate: 1.0, delta: 0.05}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.0001}
      ffn: {}
      dbn-ffn-longer: {}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.1, high: 2, log: true}
        delta: {low: 0.003, high: 1, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000001, high: 0.01, log: true}

  isolet:
    # Its sweeps had validation_fraction 0.25 and 100 epochs of pretraining. Folds of the training
    # speakers chose the longer pretraining and the last epoch: 12 speakers cannot choose a checkpoint.
    about: The paper's ISOLET network, with Gaussian visible units. About 25 minutes.
    data: {source: isolet, scaling: none, visible_units: gaussian}
    seeds: [0, 1, 2, 3, 4]
    layers: [500]
    paper: isolet
    tolerance: 0.004
    show_times: true
    checkpoint_every: 100
    pretrain: {epochs: 900, learning_rate: 0.01, gaussian_rate_factor: 1, batch_size: 20, mean_field: true}
    shared: {epochs: 100, schedule: linear, batch_size: 20, keep: last}
    methods:
      dbn-ffn: {learning_rate: 0.637}
      ffn-dbn: {learning_rate: 0.555, delta: 0.297}
      el-dbn: {learning_rate: 0.834, delta: 0.222}
      ffn-dbnopt: {learning_rate: 0.65, delta: 0.00341}
      el-dbnopt: {learning_rate: 0.259, delta: 0.00808}
      dbn-loss: {learning_rate: 0.876, rho: 0.00164}
      bl: {learning_rate: 0.961, mu: 0.00000000351}
      ffn: {learning_rate: 0.944}
      dbn-ffn-longer: {learning_rate: 0.564}
    sweep:
      trials: 20
      ranges:
        learning_rate: {low: 0.05, high: 1, log: true}
        delta: {low: 0.003, high: 0.3, log: true}
        rho: {low: 0.0001, high: 0.1, log: true}
        mu: {low: 0.000000001, high: 0.00001, log: true}
      method_ranges:  # fine-tuned weights move little, and a wider box would never bind
        ffn-dbnopt: {delta: {low: 0.0003, high: 0.03, log: true}}
        el-dbnopt: {delta: {low: 0.0003, high: 0.03, log: true}}

  isolet-likelihood:
    # With a variance fixed at 1, isolet's RBM gains nothing over independent inputs, and so has nothing
    # for a box to keep. This δ is twice the distance that the weights travel without a box.
    about: The δ path on ISOLET with a learned variance, on validation speakers alone. About 6 minutes.
    data: {source: isolet, scaling: standard, log_skewed: false, validation_fraction: 0.25}
    seeds: [0, 1, 2]
    layers: [500]
    variance: learned
    score_test: false
    pretrain: {optimiser: adam, batch_size: 64, epochs: 100, learning_rate: 0.0005, schedule: linear, gaussian_rate_factor: 1.0}
    shared: {epochs: 30, learning_rate: 0.4, schedule: linear, batch_size: 20, keep: last}
    methods:
      dbn-ffn: {}
      ffn-dbn: {delta: 0.036}
    delta_path: {deltas: [0.003, 0.01], chains: 20, steps: 4000}

  mnist-best:
    # Chosen on 10,000 held-out training images.
    about: MNIST with rectified units, dropout, max-norm, self-training and a refit. About 40 minutes on one core.
    data: {source: mnist, scaling: centred, visible_units: gaussian, log_skewed: false, refit: true}
    seeds: [0, 1, 2]
    layers: [800, 400]
    hidden_units: rectified
    paper: mnist-deep
    checkpoint_every: 100
    pretrain: {optimiser: adam, batch_size: 100, epochs: 3, learning_rate: 0.0005, gaussian_rate_factor: 1.0, mean_field: true}
    methods:
      dbn-ffn: {optimiser: adam, batch_size: 250, epochs: 100, learning_rate: 0.002, schedule: linear, dropout: 0.3, input_dropout: 0.5, max_norm: 3.0, label_smoothing: 0.05, self_training: 3.0}

  mnist-few:
    # Chosen on 10,000 held-out training images, with their labels. The plain entries are controls.
    about: MNIST with 100 and 1,000 labels, a deep stack and self-training. About 8 minutes.
    data: {source: mnist, refit: true}
    seeds: [0, 1, 2]
    layers: [500, 500]
    pretrain: {epochs: 20, learning_rate: 0.05, momentum: 0.9, weight_decay: 0.0002, batch_size: 100, mean_field: true}
    shared: {optimiser: adam, batch_size: 100, schedule: linear, dropout: 0.25}
    methods:
      labels-100: {method: dbn-ffn, label_budget: 100, epochs: 25, updates_per_epoch: 200, learning_rate: 0.003, input_dropout: 0.5, self_training: 3.0}
      labels-1000: {method: dbn-ffn, label_budget: 1000, epochs: 25, updates_per_epoch: 200, learning_rate: 0.003, input_dropout: 0.5, self_training: 3.0}
      plain-100: {method: dbn-ffn, label_budget: 100, epochs: 10, updates_per_epoch: 30, learning_rate: 0.002, input_dropout: 0.2}
      plain-1000: {method: dbn-ffn, label_budget: 1000, epochs: 10, updates_per_epoch: 30, learning_rate: 0.002, input_dropout: 0.2}

  isolet-best:
    # Chosen on three folds of the training speakers.
    about: ISOLET with the table recipe, one layer, input dropout and a refit. About 2 minutes.
    data: {source: isolet, scaling: centred, log_skewed: false, refit: true}
    seeds: [0, 1, 2, 3, 4]
    layers: [512]
    hidden_units: rectified
    variance: learned
    paper: isolet
    pretrain: {optimiser: adam, batch_size: 64, epochs: 40, updates_per_epoch: 50, learning_rate: 0.0005, gaussian_rate_factor: 1.0, mean_field: true}
    methods:
      dbn-ffn: {optimiser: adam, batch_size: 64, epochs: 30, updates_per_epoch: 100, learning_rate: 0.0025, schedule: linear, dropout: 0.3, input_dropout: 0.2, label_smoothing: 0.1}

  kdd-best:
    # Chosen by holding whole attack types out of the training rows.
    about: KDD'99's 10% file with the table recipe, class weights and a usual class. About 3 minutes.
    data:
      source: kdd99-10pct
      categories: softmax
      scaling: standard
      visible_units: gaussian
      ramps: 4
      class_factors: {probe: 10, u2r: 100, r2l: 50}
      usual_class: {name: normal, share: 0.99}
      refit: true
    seeds: [0, 1, 2, 3, 4]
    layers: [128, 128]
    hidden_units: rectified
    variance: learned
    paper: kdd-40
    pretrain: {optimiser: adam, batch_size: 256, epochs: 3, updates_per_epoch: 100, learning_rate: 0.001, gaussian_rate_factor: 1.0, mean_field: true}
    methods:
      dbn-ffn: {optimiser: adam, batch_size: 256, epochs: 10, updates_per_epoch: 400, learning_rate: 0.005, schedule: linear, dropout: 0.3}

# A suite is one experiment on many tables. docs/suites.md explains its keys.
suites:
  pmlb-tuning: &paper-tuning
    about: The paper's recipe on 16 PMLB tables, with a grid for each method. About 15 minutes.
    tables: pmlb-tuning
    plugins: [plugins/bl_obvious.py]
    data: {folds: 2, validation_fraction: 0.15, scaling: minmax, visible_units: binary, ramps: 4, bins: 8}
    layers: [128]
    checkpoint_every: 1000
    pretrain: {epochs: 8, updates_per_epoch: 500, learning_rate: 0.005, mean_field: true}
    shared: {epochs: 30, updates_per_epoch: 200, learning_rate: 1.2, schedule: linear, keep: calibrated, relative_delta: 2.0}
    methods:
      dbn-ffn: {grid: [{learning_rate: [0.5, 1.2, 3.0]}, {pretrain.learning_rate: [0.001, 0.025]}, {updates_per_epoch: [600]}, {layers: [[12]]}]}
      ffn: {grid: {learning_rate: [0.5, 1.2, 3.0]}}
      ffn-dbn: {grid: {learning_rate: [0.5, 1.2, 3.0]}}
      el-dbn: {grid: {learning_rate: [0.5, 1.2, 3.0]}}
      ffn-dbnopt: {start: dbn-ffn-2, epochs: 15, grid: {learning_rate: [0.15, 0.5, 1.2]}}
      el-dbnopt: {start: dbn-ffn-2, epochs: 15, grid: {learning_rate: [0.15, 0.5, 1.2]}}
      dbn-loss: {grid: {rho: [0.01, 0.1, 1.0]}}
      masked: {method: ffn, grid: {masked_loss: [0.1, 0.5, 2.5]}}
      bl: {grid: {mu: [0.00001, 0.0001, 0.001]}}
      bl-obvious: {grid: {mu: [0.0001, 0.003]}}

  mixed-tuning:
    <<: *paper-tuning
    about: The same grids on 12 tables with categories and missing values. About 10 minutes.
    tables: mixed-tuning

  pmlb-judging: &paper-judging
    # Each method has its winner from pmlb-tuning. The narrow entries are for claim 5's exact likelihood.
    # Less pretraining did slightly better there, but would leave the claims no pretrained model to be about.
    about: The paper's recipe on 24 other PMLB tables, for the verdicts. About 25 minutes.
    tables: pmlb-judging
    data: {folds: 3, validation_fraction: 0.15, scaling: minmax, visible_units: binary, ramps: 4, bins: 8}
    layers: [128]
    checkpoint_every: 1000
    pretrain: {epochs: 8, updates_per_epoch: 500, learning_rate: 0.005, mean_field: true}
    shared: {epochs: 30, updates_per_epoch: 200, learning_rate: 1.2, schedule: linear, keep: calibrated}
    methods:
      dbn-ffn: {}
      ffn-dbn: {relative_delta: 2.0}
      ffn-dbn-tight: {method: ffn-dbn, relative_delta: 1.0}
      ffn-dbn-loose: {method: ffn-dbn, relative_delta: 4.0}
      el-dbn: {relative_delta: 2.0}
      el-dbn-tight: {method: el-dbn, relative_delta: 1.0}
      el-dbn-loose: {method: el-dbn, relative_delta: 4.0}
      ffn-dbnopt: {epochs: 15, relative_delta: 2.0}
      ffn-dbnopt-tight: {method: ffn-dbnopt, epochs: 15, relative_delta: 1.0}
      ffn-dbnopt-loose: {method: ffn-dbnopt, epochs: 15, relative_delta: 4.0}
      el-dbnopt: {epochs: 15, learning_rate: 0.5, relative_delta: 2.0}
      el-dbnopt-tight: {method: el-dbnopt, epochs: 15, learning_rate: 0.5, relative_delta: 1.0}
      el-dbnopt-loose: {method: el-dbnopt, epochs: 15, learning_rate: 0.5, relative_delta: 4.0}
      dbn-loss: {rho: 0.01}
      bl: {mu: 0.00001}
      masked: {method: ffn, masked_loss: 0.1}
      ffn: {}
      dbn-ffn-longer: {}
      narrow: {method: dbn-ffn, layers: [12]}
      narrow-boxed: {method: ffn-dbn, layers: [12], relative_delta: 2.0}
      narrow-tight: {method: ffn-dbn, layers: [12], relative_delta: 1.0}
      narrow-loose: {method: ffn-dbn, layers: [12], relative_delta: 4.0}

  mixed-judging:
    <<: *paper-judging
    about: The same on 24 other tables with categories and missing values. About 25 minutes.
    tables: mixed-judging

  pmlb-tuning-recipe:
    about: The recipe table-1 on the 16 tuning tables, with four settings of each method. About 15 minutes.
    tables: pmlb-tuning
    recipe: table-1
    data: {folds: 3}
    methods:
      dbn-ffn: {grid: {learning_rate: [0.0025, 0.005, 0.01, 0.02]}}
      ffn: {grid: {learning_rate: [0.0025, 0.005, 0.01, 0.02]}}
      ffn-dbn: {grid: {relative_delta: [0.5, 1.0, 2.0, 4.0]}}
      el-dbn: {grid: {relative_delta: [0.5, 1.0, 2.0, 4.0]}}
      ffn-dbnopt: {start: dbn-ffn-2, grid: {relative_delta: [0.5, 1.0, 2.0, 4.0]}}
      el-dbnopt: {start: dbn-ffn-2, grid: {relative_delta: [0.5, 1.0, 2.0, 4.0]}}
      dbn-loss: {grid: {rho: [0.001, 0.01, 0.1, 0.0001]}}
      bl: {grid: {mu: [0.000001, 0.00001, 0.0001, 0.001, 0.01]}}

  pmlb-judging-recipe: &recipe-judging
    # The rates are the recipe's own. ρ and μ won in pmlb-tuning-recipe.
    about: The recipe table-1 on the 24 judging tables. About 20 minutes.
    tables: pmlb-judging
    recipe: table-1
    data: {folds: 3}
    methods:
      dbn-ffn: {}
      ffn-dbn: {relative_delta: 2.0}
      ffn-dbn-tight: {method: ffn-dbn, relative_delta: 1.0}
      ffn-dbn-loose: {method: ffn-dbn, relative_delta: 4.0}
      el-dbn: {relative_delta: 2.0}
      el-dbn-tight: {method: el-dbn, relative_delta: 1.0}
      el-dbn-loose: {method: el-dbn, relative_delta: 4.0}
      ffn-dbnopt: {relative_delta: 2.0}
      ffn-dbnopt-tight: {method: ffn-dbnopt, relative_delta: 1.0}
      ffn-dbnopt-loose: {method: ffn-dbnopt, relative_delta: 4.0}
      el-dbnopt: {relative_delta: 2.0}
      el-dbnopt-tight: {method: el-dbnopt, relative_delta: 1.0}
      el-dbnopt-loose: {method: el-dbnopt, relative_delta: 4.0}
      dbn-loss: {rho: 0.001}
      bl: {mu: 0.001}
      ffn: {}
      dbn-ffn-longer: {}

  mixed-judging-recipe:
    <<: *recipe-judging
    about: The recipe table-1 on the 24 mixed judging tables. About 20 minutes.
    tables: mixed-judging

  pmlb-tuning-few:
    about: The paper's recipe with 100 labels on the 16 PMLB tuning tables. About 5 minutes.
    tables: pmlb-tuning
    data: {folds: 2, validation_fraction: 0.15, scaling: minmax, visible_units: binary, ramps: 4, bins: 8}
    layers: [128]
    xla: true
    checkpoint_every: 1000
    pretrain: {epochs: 8, updates_per_epoch: 500, learning_rate: 0.025, mean_field: true}
    shared: {label_budget: 100, epochs: 20, updates_per_epoch: 50, learning_rate: 0.5, schedule: linear, keep: calibrated, relative_delta: 2.0}
    methods:
      dbn-ffn: {grid: [{learning_rate: [0.15, 0.5, 1.5]}, {pretrain.learning_rate: [0.005, 0.1]}, {keep: [last]}]}
      ffn: {grid: [{learning_rate: [0.15, 0.5, 1.5]}, {keep: [last]}]}
      ffn-dbn: {grid: {learning_rate: [0.15, 0.5, 1.5]}}
      el-dbn: {grid: {learning_rate: [0.15, 0.5, 1.5]}}
      ffn-dbnopt: {start: dbn-ffn-2, epochs: 10, grid: {learning_rate: [0.05, 0.15, 0.5]}}
      el-dbnopt: {start: dbn-ffn-2, epochs: 10, grid: {learning_rate: [0.05, 0.15, 0.5]}}
      dbn-loss: {grid: {rho: [0.01, 0.1, 1.0]}}
      masked: {method: ffn, grid: {masked_loss: [0.1, 0.5, 2.5]}}
      bl: {grid: {mu: [0.0001, 0.001, 0.01]}}

  pmlb-judging-few: &few-judging
    # The settings are the winners of pmlb-tuning-few, but DBN-FFN takes the others' rate, which did as well.
    about: The paper's recipe with 100 labels on the 24 PMLB judging tables. About 10 minutes.
    tables: pmlb-judging
    data: {folds: 3, validation_fraction: 0.15, scaling: minmax, visible_units: binary, ramps: 4, bins: 8}
    layers: [128]
    xla: true
    checkpoint_every: 1000
    pretrain: {epochs: 8, updates_per_epoch: 500, learning_rate: 0.005, mean_field: true}
    shared: {label_budget: 100, epochs: 20, updates_per_epoch: 50, learning_rate: 0.5, schedule: linear, keep: calibrated}
    methods:
      dbn-ffn: {}
      ffn-dbn: {relative_delta: 2.0}
      ffn-dbn-tight: {method: ffn-dbn, relative_delta: 1.0}
      ffn-dbn-loose: {method: ffn-dbn, relative_delta: 4.0}
      el-dbn: {relative_delta: 2.0}
      el-dbn-tight: {method: el-dbn, relative_delta: 1.0}
      el-dbn-loose: {method: el-dbn, relative_delta: 4.0}
      ffn-dbnopt: {epochs: 10, learning_rate: 0.15, relative_delta: 2.0}
      ffn-dbnopt-tight: {method: ffn-dbnopt, epochs: 10, learning_rate: 0.15, relative_delta: 1.0}
      ffn-dbnopt-loose: {method: ffn-dbnopt, epochs: 10, learning_rate: 0.15, relative_delta: 4.0}
      el-dbnopt: {epochs: 10, learning_rate: 0.15, relative_delta: 2.0}
      el-dbnopt-tight: {method: el-dbnopt, epochs: 10, learning_rate: 0.15, relative_delta: 1.0}
      el-dbnopt-loose: {method: el-dbnopt, epochs: 10, learning_rate: 0.15, relative_delta: 4.0}
      dbn-loss: {rho: 0.1}
      bl: {mu: 0.0001}
      masked: {method: ffn, masked_loss: 2.5}
      ffn: {}
      dbn-ffn-longer: {}
      narrow: {method: dbn-ffn, layers: [12]}
      narrow-boxed: {method: ffn-dbn, layers: [12], relative_delta: 2.0}
      narrow-tight: {method: ffn-dbn, layers: [12], relative_delta: 1.0}
      narrow-loose: {method: ffn-dbn, layers: [12], relative_delta: 4.0}

  mixed-judging-few:
    <<: *few-judging
    about: The same on the 24 mixed judging tables. About 10 minutes.
    tables: mixed-judging
