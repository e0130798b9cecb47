task: detect
stride: 4
imgsz: [256, 256]
names: {0: 'red', 1: 'green', 2: 'blue'}
box_units: normalized
