<branches>
  <branch id="BR14" name="Central"/>
  <branch id="BR27" name="Millpond"/>
  <branch id="BR33" name="Old Quarry"/>
  <branch id="BR48" name="Larch Hill"/>
  <branch id="BR52" name="Eastgate"/>
</branches>
