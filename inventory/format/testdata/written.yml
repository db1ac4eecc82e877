---
all:
  hosts:
    y-loose:
  children:
    y_parent:
      vars: &shared
        enabled: yes
        off_too: Off
        letter: y
        nothing: ~
        mode: 0644
        not_octal: 089
        new_octal: 0o17
        hex: 0x1F
        grouped: 1_000
        clock: -12:30
        no_dot: 1e3
        no_sign: 1.0e3
        exponent: 1.0e+3
        version: 1.10
        quoted: "1.10"
        forced: !!str 12
        unsafe: !unsafe "{{ x }}"
        block: |
          one
          two
        nested: {a: [1, "2", {b: null}]}
      children:
        y_child:
          hosts:
            y[1:2]:2222:
              <<: *shared
              mode: own
            y3: {ansible_host: 192.0.2.3}
        y_empty:
y_top:
  hosts: y3
