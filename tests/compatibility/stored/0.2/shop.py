def find(order):
    return "shipped"
