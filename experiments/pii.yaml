question: Does masking e-mail and IP addresses cost the model anything?
placebo: false  # No document is removed.

recipe: {pii: null}

baseline_name: unmasked
variants:
  masked:
    recipe: {pii: {emails: true, ips: true}}

paper:
  setting: scale=fineweb source=commoncrawl
  finding: It masked addresses for the release, and reports no ablation of that.
