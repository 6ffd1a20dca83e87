run:
  - impact ns/shop
with: [flux]
objects: {}
