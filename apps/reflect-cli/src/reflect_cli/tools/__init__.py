"""The tools that the model calls. Each is loaded at launch, so it imports its workings late."""
