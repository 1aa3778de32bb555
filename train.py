from runner.cli import train

train()
