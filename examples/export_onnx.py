"""Export a policy, and print what the file says of its inputs and its robot.

python examples/export_onnx.py POLICY FILE.onnx
"""

import sys

import onnxruntime

import tert_zoo

source, path = sys.argv[1:]
tert_zoo.export_onnx(tert_zoo.load(source), path)
session = onnxruntime.InferenceSession(path)
for port in session.get_inputs():
    print(port.name, port.shape, port.type)
for key, value in sorted(session.get_modelmeta().custom_metadata_map.items()):
    print(f"{key}: {value}")
