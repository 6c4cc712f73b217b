#error "This file is for another platform, and the build script leaves it out."
