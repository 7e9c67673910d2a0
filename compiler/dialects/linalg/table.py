"""The named linalg ops that reduce, each as its loops in order and an einsum over them.

`D`, `H` and `W` are the loops over a window. Where an op has `H`, the subscript `h` of its first
operand stands for `h*stride + H*dilation`, and likewise for the other two.
"""

CONTRACTIONS = {
    "dot": ("k", "k,k->"),
    "matvec": ("mk", "mk,k->m"),
    "vecmat": ("nk", "k,kn->n"),
    "matmul": ("mnk", "mk,kn->mn"),
    "matmul_transpose_a": ("mnk", "km,kn->mn"),
    "matmul_transpose_b": ("mnk", "mk,nk->mn"),
    "batch_matvec": ("bmk", "bmk,bk->bm"),
    "batch_vecmat": ("bnk", "bk,bkn->bn"),
    "batch_matmul": ("bmnk", "bmk,bkn->bmn"),
    "batch_matmul_transpose_a": ("bmnk", "bkm,bkn->bmn"),
    "batch_matmul_transpose_b": ("bmnk", "bmk,bnk->bmn"),
    "batch_matmul_4d": ("abmnk", "abmk,abkn->abmn"),
    "batch_matmul_4d_transpose_b": ("abmnk", "abmk,abnk->abmn"),
    "batch_reduce_matmul": ("bmnk", "bmk,bkn->mn"),
    "mmt4d": ("mnkxyz", "mkxz,nkyz->mnxy"),
    "batch_mmt4d": ("bmnkxyz", "bmkxz,bnkyz->bmnxy"),
    "conv_1d": ("wW", "w,W->w"),
    "conv_2d": ("hwHW", "hw,HW->hw"),
    "conv_3d": ("dhwDHW", "dhw,DHW->dhw"),
    "conv_1d_nwc_wcf": ("nwfWc", "nwc,Wcf->nwf"),
    "conv_1d_ncw_fcw": ("nfwcW", "ncw,fcW->nfw"),
    "conv_2d_nhwc_hwcf": ("nhwfHWc", "nhwc,HWcf->nhwf"),
    "conv_2d_nhwc_fhwc": ("nhwfHWc", "nhwc,fHWc->nhwf"),
    "conv_2d_nchw_fchw": ("nfhwcHW", "nchw,fcHW->nfhw"),
    "conv_2d_ngchw_fgchw": ("ngfhwcHW", "ngchw,fgcHW->ngfhw"),
    "conv_2d_ngchw_gfchw": ("ngfhwcHW", "ngchw,gfcHW->ngfhw"),
    "conv_2d_nhwgc_gfhwc": ("nhwgfHWc", "nhwgc,gfHWc->nhwgf"),
    "conv_3d_ndhwc_dhwcf": ("ndhwfDHWc", "ndhwc,DHWcf->ndhwf"),
    "conv_3d_ncdhw_fcdhw": ("nfdhwcDHW", "ncdhw,fcDHW->nfdhw"),
    "depthwise_conv_1d_nwc_wc": ("nwcW", "nwc,Wc->nwc"),
    "depthwise_conv_1d_ncw_cw": ("nwcW", "ncw,cW->ncw"),
    "depthwise_conv_1d_nwc_wcm": ("nwcmW", "nwc,Wcm->nwcm"),
    "depthwise_conv_2d_nhwc_hwc": ("nhwcHW", "nhwc,HWc->nhwc"),
    "depthwise_conv_2d_nchw_chw": ("nhwcHW", "nchw,cHW->nchw"),
    "depthwise_conv_2d_nhwc_hwcm": ("nhwcmHW", "nhwc,HWcm->nhwcm"),
    "depthwise_conv_3d_ndhwc_dhwc": ("ndhwDHWc", "ndhwc,DHWc->ndhwc"),
    "depthwise_conv_3d_ncdhw_cdhw": ("ndhwDHWc", "ncdhw,cDHW->ncdhw"),
    "depthwise_conv_3d_ndhwc_dhwcm": ("ndhwmDHWc", "ndhwc,DHWcm->ndhwcm"),
}

# Each takes two more inputs than its plain form: the zero points of the first two.
QUANTIZED = {
    "quantized_matmul": "matmul",
    "quantized_batch_matmul": "batch_matmul",
    "conv_2d_nhwc_hwcf_q": "conv_2d_nhwc_hwcf",
    "conv_2d_nhwc_fhwc_q": "conv_2d_nhwc_fhwc",
    "conv_2d_nchw_fchw_q": "conv_2d_nchw_fchw",
    "conv_2d_ngchw_gfchw_q": "conv_2d_ngchw_gfchw",
    "conv_2d_nhwgc_gfhwc_q": "conv_2d_nhwgc_gfhwc",
    "conv_3d_ndhwc_dhwcf_q": "conv_3d_ndhwc_dhwcf",
    "depthwise_conv_2d_nhwc_hwc_q": "depthwise_conv_2d_nhwc_hwc",
    "depthwise_conv_2d_nhwc_hwcm_q": "depthwise_conv_2d_nhwc_hwcm",
}

# `pooling_<layout>_<kind>`. The second input gives only the window's shape.
POOLING_LAYOUTS = {
    "nwc": ("nwcW", "nwc,W->nwc"),
    "ncw": ("ncwW", "ncw,W->ncw"),
    "nhwc": ("nhwcHW", "nhwc,HW->nhwc"),
    "nchw": ("nchwHW", "nchw,HW->nchw"),
    "ndhwc": ("ndhwcDHW", "ndhwc,DHW->ndhwc"),
}
POOLING_KINDS = {
    "sum": "add",
    "max": "max_signed",
    "min": "min_signed",
    "max_unsigned": "max_unsigned",
    "min_unsigned": "min_unsigned",
}

# The ops that apply one scalar function to each element, and that function.
POINTWISE = {
    name: name
    for name in (
        *("abs", "ceil", "erf", "exp", "floor", "log", "negf", "reciprocal", "round", "rsqrt"),
        *("sqrt", "square", "tanh", "add", "sub", "mul", "div", "div_unsigned", "powf", "select"),
    )
} | {"max": "max_signed", "min": "min_signed"}
