"""What it takes to learn a model's shapes with the onnx package.

Usage: peer_onnx_load.py MODEL.onnx
"""

import sys

import onnx

if __name__ == "__main__":
    inferred = onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1]))
    print(len(inferred.graph.value_info), "shapes")
