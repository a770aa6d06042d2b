services:
  train:
    build: .
