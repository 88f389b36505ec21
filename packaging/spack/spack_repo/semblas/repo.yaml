repo:
  namespace: semblas
  api: v2.0
