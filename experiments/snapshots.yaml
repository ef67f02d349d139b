question: Does a newer snapshot make a better model than an older one?
requires: {snapshots: 2}

recipe: {snapshot: oldest}

baseline_name: oldest
variants:
  newest:
    recipe: {snapshot: newest}
  all:
    recipe: {snapshot: null}

paper:
  setting: scale=fineweb source=commoncrawl 'source.snapshots=[CC-MAIN-2013-20,CC-MAIN-2024-10]'
  finding: Its blog post trained a model on each snapshot, and found some clearly better than others.
