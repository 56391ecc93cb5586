"""What Google's Inference Converter needs of an export."""

ALIAS = "tpu_func"
OPTIONS_FILE = "converter_options.txt"
OPTIONS = f"""\
tpu_functions {{ function_alias: "{ALIAS}" }}
# By default the converter turns float32 into bfloat16, which is too coarse for the CRF.
disable_default_optimizations: true
"""
