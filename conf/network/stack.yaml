# Layers of the group `layer`, shaped by the `backbone.` keys. A backbone with a network of its own
# takes only this.
name: stack
