"""What the BiLSTM reads at each unit. Each kind of input finds its own ids, and embeds them."""
