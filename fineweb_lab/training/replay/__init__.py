"""A run taken again in fp32, and differentiated backwards. Each tensor of weights is one vector."""
