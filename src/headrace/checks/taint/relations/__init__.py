"""What holds between the numbers, pointers and strings at one instruction, worked out on demand."""
