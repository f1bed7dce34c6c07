isolet-best: {commit: "c724066", hardware: "Two AMD EPYC cores, shared with other work", minutes: 4}
