"""One model of memory: objects, points-to, who writes what, and the models of library functions."""
