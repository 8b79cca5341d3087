- id: tickline-gate
  name: tickline gate
  description: Keeps code on the injected clock. Builds the command, which needs Rust.
  entry: tickline gate --
  language: python
  files: &sources '(?i)\.(rs|c|cc|cpp|cxx|c\+\+|cppm|ixx|h|hh|hpp|hxx|h\+\+|inl|ipp|tpp|pyw?|[cm]?[jt]s|[jt]sx)$'

- id: tickline-gate-installed
  name: tickline gate
  description: Keeps code on the injected clock. Runs the command that is on the PATH.
  entry: tickline gate --
  language: system
  files: *sources
