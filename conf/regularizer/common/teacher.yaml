name: teacher
_target_: regularizers.teacher.Teacher
weight: ${default:}  # λ, the weight of the teacher's loss
decay: ${default:}  # of the teacher's average, for each step
confidence: ${default:}  # what the teacher's largest probability must reach, before sharpening
temperature: ${default:}  # T; below 1, it sharpens the teacher's labels
# Epochs between exact labellings of the whole graph, which checkpoints hold; 0 labels each batch.
refresh: ${default:}
