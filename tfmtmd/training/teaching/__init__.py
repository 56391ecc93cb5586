"""Knowledge distillation: a teacher labels raw text, and a student learns from those labels."""
