pmlb-judging: {commit: "109e586", hardware: "One AMD EPYC core, shared with other work", minutes: 69}
mixed-judging: {commit: "a95a485", hardware: "One AMD EPYC core, shared with other work", minutes: 54}
pmlb-judging-few: {commit: "a95a485", hardware: "One AMD EPYC core, shared with other work", minutes: 22}
mixed-judging-few: {commit: "a95a485", hardware: "One AMD EPYC core, shared with other work", minutes: 20}
mixed-judging-recipe: {commit: "1887185, with a95a485's data/sources.json", hardware: "Two AMD EPYC cores, shared with other work", minutes: 44}
pmlb-judging-recipe: {commit: "741280d", hardware: "Two AMD EPYC cores, shared with other work", minutes: 23}
pmlb-tuning: {commit: "1887185", hardware: "Two AMD EPYC cores, shared with other work", minutes: 19}
pmlb-tuning-recipe: {commit: "2beaaa1", hardware: "Two AMD EPYC cores, shared with other work", minutes: 25}
pmlb-tuning-few: {commit: "1887185", hardware: "Two AMD EPYC cores", minutes: 6}
isolet: {commit: "bef09b4", hardware: "Two AMD EPYC cores, shared with other work", minutes: 43}
kdd-10pct: {commit: "0239075", hardware: "Two Intel Xeon cores", minutes: 37}
mnist-shallow: {commit: "577d67a", hardware: "Two AMD EPYC cores", minutes: 160}
mnist-deep: {commit: "f49e342, with 80f4eba's settings, scored with bc42756", hardware: "Two AMD EPYC cores, shared with other work", minutes: 386}
mnist-deep.part-2: {commit: "9100b24", hardware: "Two AMD EPYC cores, shared with other work", minutes: 291}
mnist-deep-sweep: {commit: "f24f92f, with 80f4eba's entries", hardware: "Two AMD EPYC cores, shared with other work", minutes: 104}
mnist-generative: {commit: "5970cf0, with a `delta` of 0.3", hardware: "Two AMD EPYC cores", minutes: 12}
mnist-starts: {commit: "5970cf0", hardware: "Two AMD EPYC cores", minutes: 7}
mnist-best: {commit: "48cd8ab", hardware: "One Intel Xeon core", minutes: 40}
kdd-best: {commit: "bef09b4", hardware: "Two AMD EPYC cores, shared with other work", minutes: 2}
isolet-best: {commit: "bef09b4", hardware: "Two AMD EPYC cores, shared with other work", minutes: 2}
mnist-few: {commit: "bef09b4", hardware: "Two AMD EPYC cores, shared with other work", minutes: 17}
isolet-likelihood: {commit: "c77e16e", hardware: "One AMD EPYC core", minutes: 6}
mnist-deep-checks: {commit: "0dac9f6", hardware: "One Intel Xeon core", minutes: 106}
