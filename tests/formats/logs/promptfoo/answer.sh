# A provider for config.yaml. It takes a model's name and a prompt.
case "$1 $2" in
  "small Be brief. Kenya") exit 1 ;;
  "small "*France) echo Lyon ;;
  *France) echo Paris ;;
  *kind*Peru) printf 'Lima,\n\nif you please' ;;
  *Peru) echo Lima ;;
  *) echo Nairobi ;;
esac
