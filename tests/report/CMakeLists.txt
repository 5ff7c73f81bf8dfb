matmill_pytest(report "not gpu" "")
