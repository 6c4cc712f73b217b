"""Lets pointers carry the text of flow-insensitive memory, so that a shared helper does not mix its callers' strings.

Inside a string helper, a parameter may point to every string of the program, and all string builders have one buffer.
So an access is not joined to the memory that its pointer may reach. It is joined to the pointer. What is written goes
back along the pointer's flow, and what is read comes forward along it, by call and return edges.
"""
