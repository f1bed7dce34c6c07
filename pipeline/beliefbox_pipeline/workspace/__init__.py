"""What a study is: params.yaml, the plan, fingerprints and the workspace's paths."""
