"""The paper: search, verification, distillation and selection. Nothing here imports torch."""
