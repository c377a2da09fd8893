"""What the callbacks for Lightning and Hugging Face share."""
