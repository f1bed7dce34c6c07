# The stages loop over plan.yaml, which `beliefbox select` derives from params.yaml.
# Workers stay warm from stage to stage, and train ahead. docs/pipeline.md explains the rest.
# Every folder of outputs persists, or DVC would delete it whole, with any file of yours in it.
vars:
  - plan.yaml

stages:
  prepare:
    desc: Check the settings, and note the code and the settings that each job reads.
    cmd: beliefbox prepare
    always_changed: true
    outs: [.beliefbox/fingerprints]

  download:
    foreach: ${plan.download}
    do:
      cmd: beliefbox download ${item.source}
      deps: ["${item.fingerprint}", data/sources.json]
      outs:
        - data/raw/${item.source}: {persist: true}

  stratify:
    foreach: ${plan.stratify}
    do:
      cmd: beliefbox stratify ${item.experiment}
      deps: ["${item.fingerprint}", "${item.rows}", "${item.test_rows}"]
      params: ["experiments.${item.experiment}.data"]
      outs:
        - data/splits/${item.experiment}/training: {persist: true}
        - data/splits/${item.experiment}/test: {persist: true}

  # Training stages replace only the seeds that are out of date.
  pretrain:
    foreach: ${plan.pretrain}
    do:
      cmd: beliefbox pretrain ${item.experiment}
      deps: ["${item.fingerprint}", "data/splits/${item.experiment}/training"]
      params: ["experiments.${item.experiment}.pretrain"]
      outs:
        - artifacts/${item.experiment}/pretrained: {persist: true}

  # Pretraining for the entries that have their own `layers` or `pretrain`.
  stack:
    foreach: ${plan.stack}
    do:
      cmd: beliefbox pretrain ${item.experiment} ${item.method}
      deps: ["${item.fingerprint}", "data/splits/${item.experiment}/training"]
      outs:
        - artifacts/${item.experiment}/${item.method}: {persist: true}

  finetune:
    foreach: ${plan.finetune}
    do: &method
      cmd: beliefbox ${item.stage} ${item.experiment} ${item.method}
      deps: ["${item.fingerprint}", "data/splits/${item.experiment}/training", "${item.start}"]
      params: ["experiments.${item.experiment}.methods.${item.method}"]
      outs:
        - artifacts/${item.experiment}/${item.method}: {persist: true}

  box:
    foreach: ${plan.box}
    do: *method

  joint:
    foreach: ${plan.joint}
    do: *method

  # The delta path and the label curve, for experiments that switch them on.
  series:
    foreach: ${plan.series}
    do:
      cmd: beliefbox ${item.series} ${item.experiment}
      deps: ["${item.fingerprint}", "data/splits/${item.experiment}/training", "${item.start}"]
      outs:
        - artifacts/${item.experiment}/${item.series}: {persist: true}

  evaluate:
    foreach: ${plan.evaluate}
    do:
      cmd: beliefbox evaluate ${item.experiment}
      deps: ["${item.fingerprint}", "data/splits/${item.experiment}", "artifacts/${item.experiment}"]
      outs:
        - results/${item.experiment}/details: {persist: true}
        - .beliefbox/evaluated/${item.experiment}: {persist: true}
        - results/${item.experiment}/metrics.json
      metrics: ["results/${item.experiment}/summary.json"]
      plots:
        - results/${item.experiment}/curves: {x: epoch, y: validation_error, persist: true}

  handover:
    foreach: ${plan.handover}
    do:
      cmd: beliefbox handover ${item.experiment}
      deps:
        - ${item.fingerprint}
        - data/splits/${item.experiment}/training
        - .beliefbox/evaluated/${item.experiment}
      outs:
        - models/${item.experiment}.safetensors: {persist: true}

  # One recipe on many tables. It replaces only the tables and entries that are out of date.
  suite:
    foreach: ${plan.suite}
    do:
      cmd: beliefbox suite ${item.suite}
      deps: ["${item.fingerprint}", "${item.rows}"]
      outs:
        - suites/${item.suite}/artifacts: {persist: true}
        - suites/${item.suite}/results: {persist: true}
        - .beliefbox/evaluated/${item.suite}: {persist: true}
        - results/${item.suite}/metrics.json
      metrics: ["results/${item.suite}/summary.json"]

  report:
    cmd: beliefbox report
    deps: [.beliefbox/fingerprints/report.json, .beliefbox/evaluated]
    params: [selected]
    outs:
      - report/index.html: {persist: true}
      # It lists the tables and figures beside the page, which are written again if it differs.
      - .beliefbox/report.json: {persist: true, cache: false}
