"""Vulkan, Metal and DirectX, through wgpu."""
