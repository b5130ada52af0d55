// Kernels include this out of habit. It declares nothing that they can call.
