- id: kdbcheck-diff
  name: kdbcheck diff
  description: Refuse a commit that breaks MIOpen's cached kernels
  # `language: python` would use the interpreter of pre-commit itself, which may be too old.
  entry: scripts/pre_commit_hook.py
  language: script
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
  # A `files` pattern would miss a commit that only deletes. One that touches no source is quick.
  always_run: true
  pass_filenames: false
  # Warnings would otherwise be hidden.
  verbose: true
