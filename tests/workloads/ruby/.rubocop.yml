# The workloads use eval and odd definitions on purpose, so only the checks for mistakes apply.
AllCops:
  TargetRubyVersion: 3.1
  DisabledByDefault: true
  SuggestExtensions: false
Lint:
  Enabled: true
