upstreams:
  cart:
    endpoints: [127.0.0.1:9001]

routes:
  - name: cart
    description: Shopping carts
    match: {hosts: [api.example.com], prefix: /cart}
    filters:
      - use: customer
    rewrite: {prefix: /}
    upstream: cart

tests:
  - name: a cart needs a key
    request: {url: "http://api.example.com/cart/7"}
    expect: {route: cart, status: 401}
  - name: the cart service gets the path without its prefix
    request: {url: "http://api.example.com/cart/7", headers: {X-API-Key: example-shop-key}}
    expect: {upstream: cart, target: /7, consumer: storefront}
