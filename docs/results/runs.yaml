isolet-best: {commit: "c724066", hardware: "Two AMD EPYC cores, shared with other work", minutes: 4}
isolet: {commit: "157aec4", hardware: "Two AMD EPYC cores", minutes: 31}
