"""Waits for a CUDA stream, whichever library owns it."""

import ctypes
import functools

# In this mode, a wait does not spoil a graph that another thread is capturing.
_CAPTURE_MODE_THREAD_LOCAL = 1


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    if status := getattr(_driver(), function)(*arguments):
        reason = ctypes.c_char_p()
        _driver().cuGetErrorString(status, ctypes.byref(reason))
        raise RuntimeError(f"cannot wait for the GPU: {(reason.value or b'%d' % status).decode()}")


@functools.cache
def _primary_context(gpu: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuDeviceGet", ctypes.byref(device), gpu)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def _context_on(gpu: int) -> ctypes.c_void_p:
    """The thread's current context, if that is on this GPU."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    if _driver().cuCtxGetDevice(ctypes.byref(device)) != 0 or device.value != gpu:
        return _primary_context(gpu)
    _call("cuCtxGetCurrent", ctypes.byref(context))
    return context


def synchronize(gpu: int, stream: int) -> None:
    # Stream 0 is that of whichever context is current.
    _call("cuCtxPushCurrent_v2", _context_on(gpu))
    mode = ctypes.c_int(_CAPTURE_MODE_THREAD_LOCAL)
    _call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
    try:
        _call("cuStreamSynchronize", ctypes.c_void_p(stream))
    finally:
        _call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        _call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))
